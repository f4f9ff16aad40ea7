"""Makes a test of the `test` blocks in a rule file."""

def rules_test(name, src, data = [], graft = Label("//:graft"), strict = False, **kwargs):
    """Runs `graft test` on a rule file.

    Args:
      name: The test target.
      src: The rule file.
      data: The rule files and OpLists that it imports.
      graft: The binary to run. Rules that declare externs need one that links them.
      strict: Whether a warning, or a rule that no test fires, also fails the test.
      **kwargs: Passed to sh_test.
    """
    kwargs.setdefault("size", "small")
    native.sh_test(
        name = name,
        srcs = [Label("//tools:run_rules_test.sh")],
        args = ["$(rootpath %s)" % file for file in [graft, src]] + (["--strict"] if strict else []),
        data = [graft, src] + data,
        **kwargs
    )

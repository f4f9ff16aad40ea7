// The list of sections, the search box and the chosen section. Only what is in view is drawn.

const BATCH = { sections: 200, changes: 10, entries: 200 };

const byId = (id) => document.getElementById(id);
const number = (count) => count.toLocaleString("en-US");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const diff = readDiff(byId("data").textContent);

// Appends the items to `parent` a batch at a time, as the reader scrolls to the end.
function showInBatches(parent, items, size, render) {
  let shown = 0;
  const more = html("button", { class: "more" });
  const observer = new IntersectionObserver((entries) => entries.at(-1).isIntersecting && showMore());
  function showMore() {
    for (const item of items.slice(shown, shown + size)) more.before(render(item));
    shown = Math.min(shown + size, items.length);
    more.textContent = `Show more (${number(items.length - shown)} left)`;
    more.hidden = shown === items.length;
  }
  more.addEventListener("click", showMore);
  parent.append(more);
  showMore();
  observer.observe(more);
}

function renderChange(change, terms) {
  const inspector = html("div", { class: "inspector", hidden: "" });
  function inspect(box) {
    const facts = [box.name, ...new Set([box.caption, ...box.details])].filter(Boolean);
    inspector.replaceChildren(html("b", {}, [box.op]), ...facts.map((fact) => html("code", {}, [fact])));
    inspector.hidden = false;
  }
  const sides = ["Before", "After"].map((title, side) => {
    const { boxes } = change.pictures[side];
    const drawing = boxes.length > 0 ? drawPicture(boxes, terms, inspect) : html("p", { class: "nothing" }, ["nothing"]);
    return html("figure", { class: title.toLowerCase() }, [html("figcaption", {}, [title]), html("div", {}, [drawing])]);
  });
  const [before, after] = change.pictures.map(({ lines }) => lines);
  return html("article", { class: "change" }, [
    html("h3", {}, [change.node, ...(change.scope ? [html("small", {}, [` in ${change.scope}`])] : [])]),
    html("pre", {}, [
      html("span", { class: "before" }, [before.join("\n")]),
      html("span", { class: "after" }, [[...after.slice(0, -1), `=> ${after.at(-1)}`].join("\n")]),
      ...change.notes.map((note) => html("span", {}, [`// ${note}`])),
    ]),
    html("div", { class: "sides" }, sides),
    inspector,
  ]);
}

function renderEntry({ cells: [what, before, after] }) {
  return html("div", { class: "entry" }, [
    html("code", {}, [what]),
    html("code", { class: before ? "before" : "nothing" }, [before || "none"]),
    html("code", { class: after ? "after" : "nothing" }, [after || "none"]),
  ]);
}

function renderLegend() {
  const keys = { before: "removed", after: "added", changed: "changed", context: "read by the change", link: "control edge" };
  return html("p", { class: "legend" }, Object.entries(keys).map(([kind, text]) => html("span", { class: `key-${kind}` }, [text])));
}

function showSection({ section, items }, terms) {
  const main = byId("main");
  const total = counted(section.items.length, section.isList ? "item" : "place");
  const count = items.length < section.items.length ? `${number(items.length)} of ${total}` : total;
  main.replaceChildren(html("h2", {}, [section.title, html("small", {}, [count])]));
  main.scrollTop = 0;
  if (section.isList) {
    showInBatches(main, items, BATCH.entries, renderEntry);
  } else {
    main.append(renderLegend());
    showInBatches(main, items, BATCH.changes, (change) => renderChange(change, terms));
  }
}

function renderSectionButton(result, terms) {
  const { section, items } = result;
  const example = section.isList ? "" : items[0].pictures.map(({ lines }) => keepStart(lines.at(-1), 60)).join(" => ");
  const button = html("button", { class: "section" }, [
    html("span", { class: "title" }, [section.title]),
    html("span", { class: "count" }, [number(items.length)]),
    html("code", {}, [example]),
  ]);
  button.addEventListener("click", () => {
    document.querySelector("[aria-current]")?.removeAttribute("aria-current");
    button.setAttribute("aria-current", "true");
    showSection(result, terms);
  });
  return button;
}

function showResults() {
  const terms = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const results = search(diff.sections, terms);
  const count = results.reduce((sum, { items }) => sum + items.length, 0);
  byId("found").textContent = terms.length > 0 ? `${number(count)} found` : "";
  byId("sections").replaceChildren();
  showInBatches(byId("sections"), results, BATCH.sections, (result) => renderSectionButton(result, terms));
  const message = terms.length > 0 ? "No change matches the search." : "No differences.";
  byId("main").replaceChildren(html("p", { class: "empty" }, [message]));
  document.querySelector(".section")?.click();
}

function handleKey(event) {
  if (event.key === "/" && event.target !== byId("search")) {
    byId("search").focus();
  } else if (["ArrowDown", "ArrowUp"].includes(event.key) && event.target.closest("nav")) {
    const current = document.querySelector("[aria-current]");
    const next = event.key === "ArrowDown" ? current?.nextElementSibling : current?.previousElementSibling;
    next?.click();
    next?.scrollIntoView({ block: "nearest" });
  } else {
    return;
  }
  event.preventDefault();
}

function showHeader() {
  document.title = `${diff.paths[0]} → ${diff.paths[1]}`;
  byId("before-path").textContent = diff.paths[0];
  byId("after-path").textContent = diff.paths[1];
  byId("summary").textContent = diff.summary;
  const counts = [
    ["", diff.nodes.map(number).join(" → "), "nodes"],
    ["before", number(diff.removed), "removed"],
    ["after", number(diff.added), "added"],
    ["changed", number(diff.changed), "changed"],
  ];
  for (const [kind, value, noun] of counts) byId("counts").append(html("li", { class: kind }, [html("b", {}, [value]), noun]));
}

showHeader();
showResults();
byId("search").addEventListener("input", showResults);
document.addEventListener("keydown", handleKey);

/* Everything else is hidden, so that it cannot be taken for TensorFlow's copy of the same library. */
{
  global: graft_*; TF_InitGraph;
  local: *;
};

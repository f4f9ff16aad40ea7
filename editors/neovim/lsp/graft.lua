-- One server for all files, so that each sees the unsaved text of those that it imports.
return {
  cmd = { 'graft', 'lsp' },
  filetypes = { 'graft' },
}

vim.filetype.add({
  extension = { rules = 'graft' },
  pattern = { ['.*/udev/.*%.rules'] = 'udevrules' },
})

-- Edits the folder that `editor/neovim.rs` makes, through Neovim's own client.

local function eventually(what, holds)
  assert(vim.wait(60000, holds, 20), what)
end

local function go_to(text)
  vim.fn.cursor(1, 1)
  assert(vim.fn.search([[\V]] .. text) > 0, text)
end

local function ask(method)
  local client = vim.lsp.get_clients({ name = "leat" })[1]
  return client:request_sync(method, vim.lsp.util.make_position_params(0, client.offset_encoding), 60000).result
end

vim.cmd.edit("flow.yaml")
assert(vim.bo.fileformat == "dos")
eventually("the slip is marked", function() return #vim.diagnostic.get(0) == 1 end)
local slip = vim.diagnostic.get(0)[1]
assert(vim.api.nvim_buf_get_text(0, slip.lnum, slip.col, slip.end_lnum, slip.end_col, {})[1] == "{{ sys.qeury }}")

go_to("qeury")
vim.lsp.buf.code_action({ apply = true })
eventually("the unsaved fix clears it", function() return #vim.diagnostic.get(0) == 0 end)

go_to("city }}\"")
assert(ask("textDocument/completion")[1].label == "city")
assert(ask("textDocument/hover").contents.value:find("Where they live"))
assert(ask("textDocument/definition").range.start.line == 3)

vim.lsp.buf.rename("town")
eventually("the input is renamed", function() return vim.fn.search("inputs.town", "nw") > 0 end)
vim.cmd("silent wall")

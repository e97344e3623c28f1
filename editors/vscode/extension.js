// Starts `leat lsp`, and shows a flow's graph beside its file.

const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

const REDRAW_AFTER_MS = 300;

/** @type {LanguageClient | undefined} */
let client;

/** @param {vscode.ExtensionContext} context */
async function activate(context) {
  const command = vscode.workspace.getConfiguration("leat").get("path", "leat");
  // A prompt, a template or some code may be in a file of any type. The server passes over those that no flow names.
  const documentSelector = [{ scheme: "file", pattern: "**/{leat.toml,*.{yaml,yml,md,txt,jinja,j2,json,py,js}}" }];
  client = new LanguageClient("leat", "leat", { command, args: ["lsp"] }, { documentSelector });
  context.subscriptions.push(vscode.commands.registerTextEditorCommand("leat.showGraph", (editor) => showGraph(editor.document)));
  await client.start().catch(() => vscode.window.showErrorMessage(`${command} could not be started. Install leat, or set leat.path.`));
}

/** While the file has errors, its last graph stays. @param {vscode.TextDocument} document */
function showGraph(document) {
  const title = `Graph of ${vscode.workspace.asRelativePath(document.uri)}`;
  const panel = vscode.window.createWebviewPanel("leat.graph", title, { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true });
  panel.webview.html = page("The graph appears once the file is a flow with no errors.");

  /** @type {NodeJS.Timeout | undefined} */
  let timer;
  let isOpen = true;
  async function draw() {
    /** @type {unknown} */
    const svg = await client?.sendRequest("leat/graph", { uri: document.uri.toString() }).catch(() => null);
    if (!isOpen || typeof svg !== "string") return;
    panel.webview.html = page(`<img alt="The graph" src="data:image/svg+xml;base64,${Buffer.from(svg).toString("base64")}">`);
  }
  const edits = vscode.workspace.onDidChangeTextDocument(() => {
    clearTimeout(timer);
    timer = setTimeout(draw, REDRAW_AFTER_MS);
  });
  panel.onDidDispose(() => {
    isOpen = false;
    edits.dispose();
  });
  void draw();
}

/** @param {string} body @returns {string} */
function page(body) {
  return `<!doctype html><meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:"><p align="center">${body}</p>`;
}

/** @returns {Promise<void> | undefined} */
function deactivate() {
  return client?.isRunning() ? client.stop() : undefined;
}

module.exports = { activate, deactivate };

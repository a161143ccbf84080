const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

async function start() {
  const command = vscode.workspace.getConfiguration("pyplyne").get("path");
  const documentSelector = [{ language: "pyplyne" }];
  client = new LanguageClient("pyplyne", "PyPlyne", { command, args: ["lsp"] }, { documentSelector });
  try {
    await client.start();
  } catch {
    vscode.window.showErrorMessage(`Couldn't start "${command} lsp". Set pyplyne.path to the command's full path.`);
  }
}

async function deactivate() {
  if (client?.isRunning()) await client.stop();
}

function activate(context) {
  context.subscriptions.push(
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("pyplyne.path")) deactivate().then(start);
    }),
  );
  return start();
}

module.exports = { activate, deactivate };

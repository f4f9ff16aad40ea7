// Starts `graft lsp` for rule files.
const vscode = require('vscode');
const {LanguageClient} = require('vscode-languageclient/node');

let client;

exports.activate = async (context) => {
  const command = vscode.workspace.getConfiguration('graft').get('path');
  const imports = vscode.workspace.createFileSystemWatcher('**/*.{rules,pbtxt,pb}');
  context.subscriptions.push(imports);
  client = new LanguageClient('graft', 'Graft', {command, args: ['lsp']}, {
    documentSelector: [{language: 'graft', scheme: 'file'}, {language: 'graft', scheme: 'untitled'}],
    synchronize: {fileEvents: imports},
  });
  await client.start().catch(() => {
    vscode.window.showErrorMessage(`Cannot run "${command} lsp". Give the binary's path in the setting graft.path.`);
  });
};

exports.deactivate = () => client?.stop();

// Usage: node tokenize.js NODE_MODULES GRAMMAR < TEXT   Prints each token's text and innermost scope, as JSON.
const fs = require('fs');

const [modules, grammarPath] = process.argv.slice(2);
const textmate = require(`${modules}/vscode-textmate`);
const oniguruma = require(`${modules}/vscode-oniguruma`);

async function main() {
  await oniguruma.loadWASM(fs.readFileSync(`${modules}/vscode-oniguruma/release/onig.wasm`));
  const registry = new textmate.Registry({
    onigLib: Promise.resolve(oniguruma),
    loadGrammar: async () => JSON.parse(fs.readFileSync(grammarPath, 'utf8')),
  });
  const grammar = await registry.loadGrammar('source.graft');
  const found = [];
  let state = textmate.INITIAL;
  for (const line of fs.readFileSync(0, 'utf8').split('\n')) {
    const {tokens, ruleStack} = grammar.tokenizeLine(line, state);
    found.push(...tokens.map((token) => [line.slice(token.startIndex, token.endIndex), token.scopes.at(-1)]));
    state = ruleStack;
  }
  console.log(JSON.stringify(found));
}

main();

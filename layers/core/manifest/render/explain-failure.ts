const MAX_LENGTH = 600;

/** Parts of a message that can be taken out, with what stands in their place. */
const REWORDINGS: readonly [RegExp, string][] = [
  // An error from inside a component is in Go's quotes, once for each level.
  [/\\+n/g, '\n'],
  [/\\+"/g, '"'],
  [/ with config: `\n[\s\S]*\n`/, ''],
  [/map\[string\]interface \{\}(\(nil\)|\{[\s\S]*\}): /, ''],
  [/resid\.ResId\{.*? Kind:"(\w*)".*? Name:"(.*?)".*?\}/g, '$1 $2'],
  [/ &\{0x[^}]*\}/g, ''],
  [/(unmarshal errors:)\n */, '$1 '],
  // kustomize tries each directory as a file first.
  [/accumulating resources: accumulation err='[^\n]*?: is a directory': /g, ''],
];

/** What follows these may be a document, a patch or a generator's value. */
const QUOTING = new RegExp(
  [
    '(?=\\n|\\{|map\\[|\\[patch: )',
    '!!\\w+(?= `)',
    'literal source',
    'in object(?= )',
    'invalid utf8 bytes',
    'repeats the key',
    'unknown anchor',
    'invalid map key',
    'document separator',
    'out of bounds for value',
    'is not a string',
    'is not a valid key name',
    'decoding(?= )',
    'target for patch(?= [[-])',
    'patch appears to be empty',
  ].join('|'),
);

/** kustomize's words for a failed build. They stop where it would quote a file, which may hold a Secret's values. */
export function explainFailure(stderr: string, directory: string): string {
  const said = /^(?:error|panic): ([\s\S]*)/im.exec(stderr)?.[1] ?? 'it failed and gave no reason';
  let text = said.replaceAll(`${directory}/`, '').replaceAll(directory, '.');
  for (const [pattern, replacement] of REWORDINGS) text = text.replace(pattern, replacement);
  const quoting = QUOTING.exec(text);
  const words = text.slice(0, quoting ? quoting.index + quoting[0].length : undefined).replace(/[\s:]+$/, '');
  // The cause comes last, after the chain of directories that led to it.
  return words.length > MAX_LENGTH ? `…${words.slice(-MAX_LENGTH)}` : words;
}

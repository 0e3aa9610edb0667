import type { Command } from 'commander';
import { listSome } from '#core/data';
import { objectLabel } from '#core/mirror';
import { namespaceName, parseInput, recordName } from '#core/records';
import { type Format, formatted, yamlStream } from '../output/formats.ts';
import { type Cell, count, styled, type Terminal } from '../output/terminal.ts';
import { openCheckout } from '../scan/checkout.ts';
import type { FolderType } from '../scan/find-folders.ts';
import { type ScannedFolder, type ScannedObject, scanCheckout } from '../scan/scan.ts';
import type { Session } from '../session.ts';
import { addNamespaceOption, offlineCommand, outputOption } from './define-command.ts';

interface Options {
  readonly gitBranch: string;
  readonly kubeProvider: string;
  readonly records?: boolean;
  readonly output?: Format;
}

const TYPE_NAMES: Readonly<Record<FolderType, string>> = {
  overlay: 'kustomize overlay',
  kustomization: 'kustomization',
  plain: 'plain manifests',
  base: 'base',
  component: 'component',
  chart: 'Helm chart',
};
const OUTCOME_STYLES = { writable: 'good', refused: 'bad', skipped: 'notice' } as const;

function describeFolder({ type, appliers, usedBy, target }: ScannedFolder): string {
  const names = appliers.map(({ kind, name }) => `${kind} ${name}`);
  const users = target ? [] : usedBy.map((path) => path || '.');
  const used = users.length > 0 ? `, used by ${listSome(users, 3)}` : '';
  return `${TYPE_NAMES[type]}${used}${names.length > 0 ? `, applied by ${listSome(names, 3)}` : ''}`;
}

function tally(objects: readonly ScannedObject[]): Record<ScannedObject['outcome'], number> {
  const counts = { writable: 0, refused: 0, skipped: 0 };
  for (const { outcome } of objects) counts[outcome]++;
  return counts;
}

function describeObjects(objects: readonly ScannedObject[]): string {
  const parts = Object.entries(tally(objects)).flatMap(([outcome, amount]) => (amount ? `${amount} ${outcome}` : []));
  return [count(objects.length, 'object'), parts.join(', ')].filter(Boolean).join(': ');
}

function objectCells(object: ScannedObject): Cell[] {
  const detail = object.outcome === 'writable' ? '' : `: ${object.reason}: ${object.message}`;
  const outcome = styled(OUTCOME_STYLES[object.outcome], object.outcome.padEnd(10));
  return [
    '  ',
    outcome,
    objectLabel(object),
    styled('faint', ` (${object.release ? `from ${object.release}` : object.path})`),
    detail,
  ];
}

function printFolder(terminal: Terminal, folder: ScannedFolder): void {
  terminal.print(styled('strong', folder.path), ` (${describeFolder(folder)}), ${describeObjects(folder.objects)}`);
  for (const object of folder.objects) terminal.print(...objectCells(object));
  for (const { release, files, unrendered } of folder.releases) {
    const unknown = unrendered ? `; its objects are not known offline (${unrendered.reason})` : '';
    terminal.print('  ', styled('notice', 'release   '), `${release}: hot-fixes go to ${listSome(files, 3)}${unknown}`);
  }
  for (const { path, line, message } of folder.problems)
    terminal.print('  ', styled('bad', 'problem   '), `${path || '.'}${line ? `:${line}` : ''}: ${message}`);
  for (const note of folder.notes) terminal.print('  ', styled('notice', 'note      '), note);
  for (const line of yamlStream(folder.records).split('\n')) terminal.print(line && `    ${line}`);
}

function printReport(terminal: Terminal, folders: readonly ScannedFolder[]): void {
  for (const folder of folders) if (folder.target) printFolder(terminal, folder);
  const others = folders.filter(({ target }) => !target);
  if (others.length > 0) terminal.print('Not targets:');
  for (const folder of others) terminal.print(`  ${folder.path} (${describeFolder(folder)})`);
}

async function scan(session: Session, directory: string, { output, records, ...refs }: Options): Promise<void> {
  const { terminal } = session;
  const options = {
    namespace: parseInput(namespaceName, session.namespace, '--namespace'),
    gitBranch: parseInput(recordName, refs.gitBranch, '--git-branch'),
    kubeProvider: parseInput(recordName, refs.kubeProvider, '--kube-provider'),
  };
  const folders = await terminal.during(`Reading ${directory}`, async () =>
    scanCheckout(await openCheckout(directory, session.io.env), options, terminal.progress),
  );
  const targets = folders.filter(({ target }) => target);
  const objects = targets.flatMap((folder) => folder.objects);
  if (records) terminal.data(yamlStream(targets.flatMap((folder) => folder.records)));
  else if (output) terminal.data(formatted({ folders, totals: tally(objects) }, output));
  else printReport(terminal, folders);
  terminal.note(`${count(targets.length, 'folder')} would make a target, with ${describeObjects(objects)}`);
}

export function addScan(program: Command, session: Session): void {
  const command = offlineCommand(program, {
    usage: 'scan <dir>',
    summary: 'List the folders and objects of a checkout that can be written back, offline',
    examples: [
      'scan .',
      'scan . -o json',
      'scan apps/prod -n shop --git-branch live-main --kube-provider prod --records',
    ],
  });
  addNamespaceOption(command)
    .option('--git-branch <name>', 'the GitBranch that the suggested targets name', 'main')
    .option('--kube-provider <name>', 'the KubeProvider that they name', 'cluster')
    .option('--records', 'print only the suggested records')
    .addOption(outputOption().conflicts('records'))
    .action((directory: string, options: Options) => scan(session, directory, options));
}

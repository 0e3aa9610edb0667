// Setting markers on a real Git tree. docs/images.md has the command and the figures.
import { forgetRepositories, openRepository } from '#core/git';
import { updateFolder } from '../../functions/commit/images/update-folder.ts';
import { startGitServer } from '../support/git-server.ts';

const policies = { namespace: 'shop', images: { web: { name: 'example.com/web', tag: '2.0' } }, skipped: [] };
const env = Array.from({ length: 40 }, (_, index) => `- {name: KEY_${index}, value: text}\n`).join('');
const manifest = (index: number, marked: boolean) =>
  `kind: App\nmetadata: {name: app-${index}}\nenv:\n${env}image: web:1.0${marked ? ' # {"$imagepolicy": "shop:web"}' : ''}\n`;
const folder = (count: number, every: number) =>
  Object.fromEntries(
    Array.from({ length: count }, (_, at) => [`${at % 100}/${at}.yaml`, manifest(at, at % every === 0)]),
  );

const server = await startGitServer();
for (const [label, files] of Object.entries({
  '10,000 files, 100 of them marked': folder(10_000, 100),
  '1,000 files, all marked': folder(1000, 1),
  'one file of 1,000 marked documents': { 'all.yaml': Object.values(folder(1000, 1)).join('---\n') },
})) {
  const { url } = await server.createRepository(undefined, files);
  forgetRepositories();
  const [start, cpuStart] = [performance.now(), process.cpuUsage()];
  const repository = openRepository({ url, network: { allowLoopback: true, allowPlainHttp: true } });
  const update = await updateFolder(await repository.checkout(await repository.fetch('main')), '', policies);
  const changes = update.files.flatMap((file) => file.changes).length;
  const { user, system } = process.cpuUsage(cpuStart);
  const [elapsed, cpu] = [performance.now() - start, (user + system) / 1000].map(Math.round);
  console.log(`${label}: ${changes} values in ${elapsed} ms, with ${cpu} ms of CPU`);
}
await server.stop();

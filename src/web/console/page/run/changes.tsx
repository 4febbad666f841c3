import { revealInProse } from '../../../../common/invisible.js';
import { download, runPath } from '../api.js';
import { useLoad } from '../load.js';
import { ActionButton } from '../parts/buttons.js';
import { Loaded, Notices } from '../parts/states.js';

const MAX_LINES = 2000;

const LOOKS: Record<string, string> = { '+': 'added', '-': 'removed', '@': 'muted' };

/** A removed line such as `-- note` reads like a file's header, so only its place can tell the two apart. */
function classify(lines: string[]) {
  let isHeader = true;
  return lines.map((line) => {
    if (/^(diff |@@)/.test(line)) isHeader = line.startsWith('diff ');
    return { line, look: isHeader ? 'muted' : LOOKS[line.charAt(0)] };
  });
}

/** `version` differs whenever the files may. */
export function Changes({ id, version }: { id: string; version: string }) {
  const path = `${runPath(id)}/changes`;
  return (
    <Loaded load={useLoad<{ patch: string; notice: string }>(`${path}/view`, { version })}>
      {({ patch, notice }) => (
        <>
          <Notices notices={notice ? [notice] : []} />
          {patch ? (
            <Patch lines={patch.split('\n')} save={() => download(path, `${id}.patch`)} />
          ) : (
            <p class="muted">{notice ? 'No other file has changed.' : 'No file has changed.'}</p>
          )}
        </>
      )}
    </Loaded>
  );
}

function Patch({ lines, save }: { lines: string[]; save: () => Promise<void> }) {
  return (
    <>
      <pre class="patch scroll" tabIndex={0}>
        {classify(lines.slice(0, MAX_LINES)).map(({ line, look }) => (
          <span class={look}>{revealInProse(`${line}\n`)}</span>
        ))}
      </pre>
      <div class="row">
        <ActionButton label="Download the patch" act={save} />
        {lines.length > MAX_LINES && <span class="muted">Only its first {MAX_LINES} lines are shown.</span>}
      </div>
    </>
  );
}

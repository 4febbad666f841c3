import { fileURLToPath } from 'node:url';

/** The workflows as the build bundled them. The path holds from `src/` and from `dist/`. */
export const prebuiltBundle = (): { codePath: string } => ({
  codePath: fileURLToPath(new URL('../../dist/workflow-bundle.js', import.meta.url)),
});

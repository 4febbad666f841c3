import { fileURLToPath } from 'node:url';

/** The path of a file of the build. It is the same whether this module runs from the build or from the source. */
export const built = (path = ''): string => fileURLToPath(new URL(`../../dist/${path}`, import.meta.url));

/** The workflows as the build bundled them. */
export const prebuiltBundle = (): { codePath: string } => ({ codePath: built('workflow-bundle.js') });

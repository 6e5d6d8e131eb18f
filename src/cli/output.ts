import { Option } from 'commander';
import { messageOf, SlipwayError } from '../model/common/errors';

export interface OutputOptions {
  output: 'text' | 'json';
}

export function outputOption(): Option {
  return new Option('-o, --output <format>', 'json puts one JSON document on stdout')
    .choices(['text', 'json'])
    .default('text');
}

export function print({ output }: OutputOptions, document: object, text: string): void {
  console.log(output === 'json' ? JSON.stringify(document, null, 2) : text);
}

/** Prints an error as JSON too, so that a script that asked for JSON always gets a document. */
export async function reportingErrors(
  { output }: OutputOptions,
  command: () => Promise<void>,
): Promise<void> {
  try {
    await command();
  } catch (error) {
    const code = error instanceof SlipwayError ? error.code : 'Failed';
    if (output === 'json') print({ output }, { error: { code, message: messageOf(error) } }, '');
    throw error;
  }
}

/** Removes only the final newline, which printing adds back. A script at the end of the spec may depend on it. */
export async function asYaml(spec: object): Promise<string> {
  const { stringify } = await import('yaml');
  // With `compat`, text such as `on` gets the quotes without which a spec's reader would call it ambiguous.
  return stringify(spec, { aliasDuplicateObjects: false, lineWidth: 0, compat: 'yaml-1.1' }).replace(
    /\n$/,
    '',
  );
}

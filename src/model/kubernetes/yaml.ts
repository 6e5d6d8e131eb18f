import { stringify } from 'yaml';

/** Text is always quoted: Kubernetes reads a bare `no`, `1_0` or `0X1F` as something else. */
export function yamlDocuments(documents: object[]): string {
  return documents
    .map((document) =>
      stringify(document, {
        version: '1.1',
        compat: 'core',
        defaultKeyType: 'PLAIN',
        defaultStringType: 'QUOTE_DOUBLE',
        doubleQuotedAsJSON: true,
        aliasDuplicateObjects: false,
      }),
    )
    .join('---\n');
}

import path from 'node:path';

export const WORKFLOW_BUNDLE = path.join(__dirname, '../../dist/workflow-bundle.js');

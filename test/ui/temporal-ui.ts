import { chromium } from 'playwright-core';
import which from 'which';
import { eventually } from '../support/eventually';

const WORKFLOWS = '/namespaces/default/workflows';

/** Temporal's UI in Chromium, used as an operator would. */
export async function openUi(baseURL) {
  const executablePath = process.env.CHROMIUM ?? which.sync('chromium', { nothrow: true });
  if (!executablePath) throw new Error('Install Chromium, or name it in CHROMIUM.');
  const browser = await chromium.launch({
    executablePath,
    // The browser is outside the tests' network guard.
    args: ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
  });
  const page = await browser.newPage({ baseURL, viewport: { width: 1400, height: 860 } });
  page.setDefaultTimeout(120_000);
  // Without a graphics card, the UI's animations take a whole core.
  await page.addInitScript(() => {
    const still = new CSSStyleSheet();
    still.replaceSync('*, ::before, ::after { animation-duration: 0s !important }');
    document.adoptedStyleSheets.push(still);
  });
  const click = (role, name) => page.getByRole(role, { name }).click();
  const dialog = page.locator('dialog[open]');

  return {
    page,
    close: () => browser.close(),

    async start(type, id, json) {
      await page.goto(`${WORKFLOWS}/start-workflow`);
      for (const [name, value] of Object.entries({
        'Workflow ID': id,
        'Task Queue': 'slipway',
        'Workflow Type': type,
      }))
        await page.getByRole('textbox', { name }).fill(value);
      await page.locator('.cm-content').fill(json);
      await page.locator('.cm-content').blur();
      const started = page.waitForResponse(
        (response) => response.request().method() === 'POST' && response.url().includes(id),
      );
      await click('button', 'Start Workflow');
      expect((await started).status()).toBe(200);
    },

    /** By its ID, or by a link to it. */
    async open(workflow, tab = 'User Metadata') {
      await page.goto(URL.canParse(workflow) ? workflow : `${WORKFLOWS}/${encodeURIComponent(workflow)}`);
      await click('tab', tab);
    },

    /** Refreshes the open workflow's current details until they match, and gives them. */
    details: (pattern) =>
      eventually(`the details match ${pattern}`, async () => {
        await page.keyboard.press('r');
        await page.waitForTimeout(1000);
        const text = await page.locator('iframe').last().contentFrame().locator('body').innerText();
        if (!pattern.test(text)) throw new Error(text);
        return text;
      }),

    /** `whileChoosing` is given the dialog, with its menu of signals open. */
    async signal(name, whileChoosing = undefined) {
      await click('button', 'More Actions');
      await click('menuitem', 'Send a Signal');
      await dialog.getByRole('button', { name: /Signal name|Select a signal/ }).click();
      const option = dialog.getByText(name, { exact: true });
      await option.waitFor();
      await whileChoosing?.(dialog);
      await option.click();
      await dialog.getByRole('button', { name: 'Submit' }).click();
      await dialog.waitFor({ state: 'hidden' });
    },

    /** The list lags, so it is loaded until it shows the workflow. */
    finds: (query, id) =>
      eventually(`${query} finds ${id}`, async () => {
        await page.goto(`${WORKFLOWS}?query=${encodeURIComponent(query)}`);
        await page.getByRole('link', { name: id, exact: true }).waitFor({ timeout: 15_000 });
        return page.getByTestId('workflows-summary-configurable-table-row').count();
      }),
  };
}

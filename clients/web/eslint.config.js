import js from '@eslint/js';
import globals from 'globals';

const markupSinks = ['innerHTML', 'outerHTML', 'insertAdjacentHTML'].map((property) => ({
  property,
  message: "Players' text must stay text: use textContent.",
}));

export default [
  { ignores: ['package/dist'] },
  js.configs.recommended,
  {
    rules: {
      eqeqeq: 'error',
      'no-eval': 'error',
      'no-restricted-properties': ['error', ...markupSinks],
      'no-var': 'error',
      'prefer-const': 'error',
    },
  },
  { files: ['{sdk,realm,skirmish,starter,console}/**'], languageOptions: { globals: globals.browser } },
  // These also hold functions that Playwright runs inside the page.
  { files: ['test/**', 'scripts/**'], languageOptions: { globals: { ...globals.browser, ...globals.node } } },
];

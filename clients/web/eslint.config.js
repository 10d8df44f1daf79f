import js from '@eslint/js';
import globals from 'globals';

const markupSinks = ['innerHTML', 'outerHTML', 'insertAdjacentHTML'].map((property) => ({
  property,
  message: "Players' text must stay text: use textContent.",
}));

const disguisedStatements = [
  { selector: 'CallExpression[callee.property.name="forEach"]', message: 'Write a for...of loop.' },
  {
    selector: 'VariableDeclarator[id.type="ArrayPattern"][init.type="ArrayExpression"]',
    message: 'Declare one binding in each statement.',
  },
  {
    selector: 'AssignmentExpression[left.type="ArrayPattern"][right.type="ArrayExpression"]',
    message: 'Assign one variable in each statement.',
  },
  {
    selector: ':not(ExpressionStatement, ForStatement, ArrowFunctionExpression) > AssignmentExpression',
    message: 'Give the assignment a statement of its own.',
  },
];

export default [
  { ignores: ['package/dist'] },
  js.configs.recommended,
  {
    rules: {
      eqeqeq: 'error',
      'no-eval': 'error',
      'no-nested-ternary': 'error',
      'no-restricted-properties': ['error', ...markupSinks],
      'no-restricted-syntax': ['error', ...disguisedStatements],
      'no-sequences': ['error', { allowInParentheses: false }],
      'no-unused-expressions': 'error',
      'no-var': 'error',
      'one-var': ['error', 'never'],
      'prefer-const': 'error',
    },
  },
  { files: ['{sdk,realm,skirmish,arena,keep,starter,console}/**'], languageOptions: { globals: globals.browser } },
  // These also hold functions that Playwright runs inside the page.
  { files: ['test/**', 'scripts/**'], languageOptions: { globals: { ...globals.browser, ...globals.node } } },
];

import { defineResearcher } from './researcher.js';

export default defineResearcher();

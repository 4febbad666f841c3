import { defineAgent } from 'longhaul';
import { researcher } from './researcher.js';

export default defineAgent(researcher);

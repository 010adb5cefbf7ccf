// Starts the page.

import { show } from "./router.js";

addEventListener("hashchange", show);
show();

/* The page's requests. */
#pragma once

#include "page/page.h"

/* Adds the key "requests", if there are any. `shown` is the reading that `report` would use. */
void page_add_requests(struct page *page, const struct reading *shown);

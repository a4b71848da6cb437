/* What the page's tab "Waits" shows. Both come after page_add_totals(). */
#pragma once

#include "page/page.h"
#include "tables/stalls.h"

/* For each total, its row among the waits and its row among the wakers, as waits.h has them. */
void page_add_waits(struct page *page, const struct reading *shown);
void page_add_stalls(struct page *page, const struct stalls *stalls, const struct owner_totals *owners);

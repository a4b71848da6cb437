/* The names that numba gives to the functions that it compiles. */
#pragma once

/* "shop.prices.total", or NULL if the symbol is not one of those. The caller frees it. */
char *numba_name(const char *symbol);

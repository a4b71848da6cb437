/* The Python names of the C functions that Cython writes. */
#pragma once

/* "pkg.module.Class.method", which the caller frees; NULL if the symbol is not Cython's. */
char *cython_name(const char *symbol);

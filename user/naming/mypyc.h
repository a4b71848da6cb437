/* The names that mypyc gives to the functions that it compiles. */
#pragma once

/* "nodes.Var.__init__", or NULL if the symbol is not one of those. The caller frees it. */
char *mypyc_name(const char *symbol);

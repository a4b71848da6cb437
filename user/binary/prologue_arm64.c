#include "binary/prologue.h"

/* Here the ABI asks for a frame pointer, which the walker follows. */
void prologue_infer(UNUSED const struct image *image, UNUSED struct prologue_search search,
                    UNUSED u32 *budget, UNUSED const struct cfi_visitor *visitor)
{
}

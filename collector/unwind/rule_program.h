/* Looks over the program of an FDE before libunwind is given it. libunwind trusts its input: on a
 * damaged program it can loop for ever, divide by what it should not, or read out of bounds. */
#pragma once

#include "core/elf/frame_table.h"

struct program_traits {
    bool sound;
    bool has_expressions;
    bool ends_stack;   /* somewhere, it says that there is no return address */
    bool saves_result; /* as a function does that hands an exception to its handler */
    /* Stands for the instructions that lead up to the address, wherever they are: the same ones
     * give the same rule. 0 where the rule may depend on the address itself. */
    uint64_t row;
};

struct program_traits rule_program_inspect(const struct frame_description *fde, uint64_t address);

/* libunwind as other profilers use it, to measure ours against: one cursor for a stack, its own
 * search of .eh_frame_hdr, its own cache, and only the program counter asked for. */
#pragma once

#include "collector/address_space.h"

#include <libunwind.h>
#include <sys/mman.h>

extern int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t *,
                                              unw_proc_info_t *, int, void *);

struct plain_unwinder {
    unw_addr_space_t libunwind;
    struct map images; /* the bytes of files, by the serial of their module */
    const struct address_space *space;
    const struct event *sample;
    struct stack_memory stack;
    struct stack_memory tables; /* the segment that holds those last searched */
};

static void plain_add_module(struct plain_unwinder *plain, const struct module *module)
{
    struct map_entry *image = map_put(&plain->images, module->serial);
    if (!image->pointer)
        image->pointer = mmap(NULL, module->file.size, PROT_READ, MAP_PRIVATE, module->fd, 0);
}

static int plain_find_proc_info(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info,
                                int need_unwind_info, void *argument)
{
    enum { COUNT_AT = 8, TABLE_AT = 12 };
    struct plain_unwinder *plain = argument;
    const struct mapping *mapping = address_space_find(plain->space, ip);
    const uint8_t *image = mapping ? map_pointer(&plain->images, mapping->module->serial) : NULL;
    const struct elf_file *file = image ? &mapping->module->file : NULL;
    const GElf_Phdr *header = file ? elf_file_segment(file, PT_GNU_EH_FRAME) : NULL;
    uint64_t address;
    if (!header || !elf_file_address_of(file, ip - mapping->start + mapping->offset, &address))
        return -UNW_EINVAL;
    uint64_t base = ip - address + header->p_vaddr;
    plain->tables = (struct stack_memory){base - header->p_offset, image, file->size};
    uint32_t count;
    memcpy(&count, image + header->p_offset + COUNT_AT, sizeof count);
    unw_dyn_info_t table = {
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .start_ip = mapping->start,
        .end_ip = mapping->end,
        .u.rti = {.segbase = base, .table_data = base + TABLE_AT, .table_len = count}};
    return UNW_OBJ(dwarf_search_unwind_table)(space, ip, &table, info, need_unwind_info, argument);
}

static int plain_access_mem(UNUSED unw_addr_space_t space, unw_word_t address, unw_word_t *value,
                            UNUSED int write, void *argument)
{
    const struct plain_unwinder *plain = argument;
    if (stack_memory_read(&plain->stack, address, value) ||
        stack_memory_read(&plain->tables, address, value))
        return 0;
    *value = 0; /* such as the address of a personality routine, which it does not need */
    return address - plain->stack.address < UINT32_MAX ? -UNW_EINVAL : 0;
}

static int plain_access_reg(UNUSED unw_addr_space_t space, unw_regnum_t number, unw_word_t *value,
                            UNUSED int write, void *argument)
{
    if (number < 0 || number >= REGISTER_COUNT)
        return -UNW_EBADREG;
    *value = ((const struct plain_unwinder *)argument)->sample->sample.registers.value[number];
    return 0;
}

static void plain_put_info(UNUSED unw_addr_space_t space, UNUSED unw_proc_info_t *info,
                           UNUSED void *argument)
{
}

static int plain_no_dynamic_info(UNUSED unw_addr_space_t space, UNUSED unw_word_t *address,
                                 UNUSED void *argument)
{
    return -UNW_ENOINFO;
}

static void plain_init(struct plain_unwinder *plain)
{
    unw_accessors_t accessors = {.find_proc_info = plain_find_proc_info,
                                 .put_unwind_info = plain_put_info,
                                 .get_dyn_info_list_addr = plain_no_dynamic_info,
                                 .access_mem = plain_access_mem,
                                 .access_reg = plain_access_reg};
    *plain = (struct plain_unwinder){.libunwind = unw_create_addr_space(&accessors, 0)};
    unw_set_caching_policy(plain->libunwind, UNW_CACHE_GLOBAL);
}

static void plain_deinit(struct plain_unwinder *plain)
{
    unw_destroy_addr_space(plain->libunwind);
    map_deinit(&plain->images);
}

/* Returns the number of frames. */
static uint32_t plain_unwind(struct plain_unwinder *plain, const struct address_space *space,
                             const struct event *sample)
{
    plain->space = space;
    plain->sample = sample;
    plain->stack = event_stack(sample);
    unw_cursor_t cursor;
    unw_word_t ip;
    uint32_t count = 1;
    if (unw_init_remote(&cursor, plain->libunwind, plain) == 0)
        while (count < 20000 && unw_step(&cursor) > 0 && unw_get_reg(&cursor, UNW_REG_IP, &ip) == 0)
            count++;
    return count;
}

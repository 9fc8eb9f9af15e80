#include "symbolizer/worker/image.h"

#include "core/base/files.h"

/* These are read from end to end. The largest programs have a few hundred megabytes of them. */
static bool has_oversized_table(const struct elf_file *image)
{
    enum { LARGEST_TABLE = 1 << 30 };
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_size > LARGEST_TABLE &&
            header.sh_type != SHT_PROGBITS && header.sh_type != SHT_NOBITS)
            return true;
    return false;
}

struct elf_file *image_open(int fd)
{
    if (fd < 0)
        return NULL;
    struct elf_file *image = must_alloc(sizeof *image);
    struct error *error = elf_file_init(image, fd);
    elf_end(image->elf);
    image->elf = error ? NULL : elf_begin(fd, ELF_C_READ_MMAP, NULL);
    error_free(error);
    if (image->elf && !has_oversized_table(image))
        return image;
    image_close(image);
    return NULL;
}

void image_close(struct elf_file *image)
{
    if (!image)
        return;
    int fd = image->fd;
    elf_file_deinit(image);
    fd_close(&fd);
    free(image);
}

static struct cursor bytes_in_file(const struct elf_file *image, uint64_t offset, uint64_t size)
{
    size_t file_size = 0;
    const char *bytes = elf_rawfile(image->elf, &file_size);
    struct cursor file = cursor_over(bytes, bytes ? file_size : 0);
    cursor_bytes(&file, offset);
    return file.failed ? file : cursor_slice(&file, MIN(size, file.left));
}

struct cursor image_section(const struct elf_file *image, const char *name)
{
    GElf_Shdr header;
    if (!elf_file_section(image, name, &header))
        return (struct cursor){.failed = true};
    return bytes_in_file(image, header.sh_offset, header.sh_size);
}

struct cursor image_bytes_at(const struct elf_file *image, uint64_t address)
{
    ARRAY_EACH (segment, image->segments) {
        uint64_t within = address - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && within < segment->p_filesz)
            return bytes_in_file(image, segment->p_offset + within, segment->p_filesz - within);
    }
    return (struct cursor){.failed = true};
}

bool image_has_dwarf(const struct elf_file *image)
{
    return image_section(image, ".debug_info").left || image_section(image, ".zdebug_info").left;
}

bool image_has_symbol_table(const struct elf_file *image)
{
    return image_section(image, ".symtab").left > 0;
}

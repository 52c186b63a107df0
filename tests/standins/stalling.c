/* usage: stalling DIRECTORY GATE MOUNTPOINT
 * Shows a directory, read-only, as a network filesystem would. While the file GATE exists it
 * answers nothing, heeds no signal, and adds a byte to GATE for each request that it holds. */
#include <errno.h>
#include <fuse.h>

#include <dirent.h>
#include <unistd.h>

static int top;
static const char *gate;

/* Gives the path below `top`, once the gate is open. */
static const char *wait_for_gate(const char *path)
{
    int held = open(gate, O_WRONLY | O_APPEND);
    if (held >= 0 && write(held, ".", 1) == 1)
        while (access(gate, F_OK) == 0)
            usleep(5000);
    close(held);
    return path[1] ? path + 1 : ".";
}

static int get_attributes(const char *path, struct stat *info, struct fuse_file_info *file)
{
    return fstatat(top, wait_for_gate(path), info, 0) == 0 ? 0 : -errno;
}

static int read_file(const char *path, char *bytes, size_t size, off_t offset,
                     struct fuse_file_info *file)
{
    int fd = openat(top, wait_for_gate(path), O_RDONLY);
    ssize_t count = pread(fd, bytes, size, offset);
    close(fd);
    return count < 0 ? -EIO : (int)count;
}

static int list(const char *path, void *listing, fuse_fill_dir_t add, off_t offset,
                struct fuse_file_info *file, enum fuse_readdir_flags flags)
{
    DIR *directory = fdopendir(openat(top, wait_for_gate(path), O_RDONLY));
    if (!directory)
        return -EIO;
    for (const struct dirent *entry; (entry = readdir(directory));)
        add(listing, entry->d_name, NULL, 0, 0);
    return closedir(directory);
}

int main(int argc, char **argv)
{
    static const struct fuse_operations operations = {
        .getattr = get_attributes, .read = read_file, .readdir = list};
    if (argc != 4)
        return 2;
    top = open(argv[1], O_RDONLY);
    gate = argv[2];
    const char *words[] = {argv[0], "-f", "-o", "attr_timeout=0,entry_timeout=0", argv[3]};
    return fuse_main(5, (char **)words, &operations, NULL);
}

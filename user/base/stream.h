/*
 * Opens an output that is no file: a FIFO, a terminal, a device, or one of our own descriptors. We may be
 * root, in a directory where someone else can plant and swap links. So each step of the way is opened without
 * being followed, and judged by its descriptor.
 */
#pragma once

/* A descriptor for writing, or -1 with errno set. ENOENT says that the path is to be written as a file. */
int stream_open(const char *path);

// race ACTION DECOY TARGET ROUNDS: one thread flips a path between two names, while another reads, truncates or removes
// that path. It prints "won" as soon as it has reached the target, which must hold SECRET.
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static volatile char path[64];

static void *flip(void *names) {
  for (unsigned turn = 0;; turn++) {
    const char *name = ((char **)names)[turn % 2];
    for (size_t at = 0; at <= strlen(name); at++) path[at] = name[at];
    for (volatile int pause = 0; pause < 200; pause++);
  }
}

static int wins(const char *action, const char *target) {
  struct stat found;
  char text[7] = "";
  if (!strcmp(action, "remove")) return unlink((char *)path), stat(target, &found) != 0;
  if (!strcmp(action, "truncate"))
    return close(open((char *)path, O_WRONLY | O_TRUNC)), stat(target, &found), found.st_size == 0;
  int flags = !strcmp(action, "read") ? O_RDONLY : !strcmp(action, "update") ? O_RDWR : O_RDONLY | O_CREAT;
  int file = open((char *)path, flags, 0600);
  int secret = read(file, text, 6) == 6 && !strcmp(text, "SECRET");
  close(file);
  return secret;
}

int main(int count, char **words) {
  pthread_t thread;
  pthread_create(&thread, NULL, flip, words + 2);
  while (!path[0]);
  for (long round = atol(words[4]); round > 0; round--)
    if (wins(words[1], words[3])) return !puts("won");
  return !puts("lost");
}

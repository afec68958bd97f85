// refuse NUMBER INDEX VALUE PROGRAM...: runs a program on a machine that seems to lack one system call.
// The call fails when its argument INDEX is VALUE, or always if INDEX is -1.
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

int main(int count, char **words) {
  int number = atoi(words[1]), index = atoi(words[2]), value = atoi(words[3]);
  struct sock_filter filter[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ, number, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, index < 0 ? 0 : 16 + 8 * index),
      BPF_JUMP(BPF_JMP | BPF_JEQ, index < 0 ? number : value, 0, 1),
      BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | ENOSYS),
      BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
  };
  struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program)) return 1;
  return execv(words[4], words + 4);
}

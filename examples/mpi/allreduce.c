/* Adds up the ranks' numbers, counted from 1. Build it with: mpicc allreduce.c -o allreduce */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
  int rank, sum, length;
  char host[MPI_MAX_PROCESSOR_NAME];

  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Get_processor_name(host, &length);
  int number = rank + 1;
  MPI_Allreduce(&number, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  printf("rank %d on %s: sum %d\n", rank, host, sum);
  return MPI_Finalize();
}

#!/bin/bash
# Ten million systems over four nodes: one process on each, which uses all of that node's GPUs.
# If the job is stopped, submit it again and it goes on from its checkpoint.
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --time=00:30:00
#SBATCH --requeue

first_node=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
export COORDINATOR="$first_node:$((20000 + SLURM_JOB_ID % 10000))"

srun --kill-on-bad-exit bash -c 'metajax metagen study --systems 10000000 --out results/large \
    --coordinator "$COORDINATOR" --processes "$SLURM_NTASKS" --process-id "$SLURM_PROCID"'

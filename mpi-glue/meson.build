subdir('allreduce')

# find-headers prints a folder for -Dnvidia_headers.
nvidia_headers = get_option('nvidia_headers')

if nvidia_headers != ''
  # As system headers, so that their warnings are not ours. nccl.h hides bfloat16 from C otherwise.
  nvidia = declare_dependency(
    compile_args: ['-isystem' + nvidia_headers, '-D__CUDA_BF16_TYPES_EXIST__'])

  static_library('check_declarations', 'check_declarations.c',
    include_directories: root, dependencies: nvidia)

  standin_cuda = shared_library('cuda', 'cuda.c', soversion: '1', dependencies: nvidia)

  shared_library('nccl', 'fabric.c', 'log.c', 'nccl.c', 'reduce.c',
    soversion: '2', link_with: standin_cuda,
    # nccl.h declares its functions of no arguments without `void`.
    c_args: '-Wno-missing-prototypes',
    dependencies: [nvidia, cc.find_library('m')])
endif

project(
  'skspn', 'c',
  meson_version: '>=1.9',
  default_options: ['buildtype=release', 'b_ndebug=if-release'],
)
fs = import('fs')
py = import('python').find_installation(pure: false)
cython = find_program('cython', version: '>=3.3')
cc = meson.get_compiler('c')

# Their loops gain from vector instructions, so they are compiled for each of `instruction_sets`.
vector_kernels = [
  '_utils/_matmul',
  '_utils/_terms',
  '_utils/_vector',
  'autoencoding/_choices',
  'belief/_activations',
  'belief/_births',
  'belief/_draws',
  'belief/_filter',
  'belief/_moves',
  'belief/_row_proposal',
  'belief/_regression',
  'circuit/_block',
  'circuit/_downward',
  'circuit/_linear',
  'circuit/_router',
  'circuit/_upward',
  'columns/_strays',
  'learn/_contingency',
  'learn/latent_tree/_maximisation',
  'learn/latent_tree/_propagation',
  'learn/learnspn/_clusters',
  'learn/leaves/_diffusion',
]
other_kernels = [
  '_utils/_runtime',
  'autoencoding/_overlaps',
  'belief/_buffet',
  'belief/_edges',
  'belief/_normal',
  'belief/_parameters',
  'belief/_units',
  'circuit/_buffers',
  'circuit/_totals',
  'circuit/_views',
  'learn/_binning',
  'learn/forest/_growth',
  'learn/forest/_uniforms',
  'learn/learnspn/_components',
  'learn/learnspn/_recursion',
  'learn/learnspn/_sines',
]

# skspn/_utils/_variants.py chooses among these at import.
instruction_sets = {}
if host_machine.cpu_family() == 'x86_64' and cc.get_argument_syntax() == 'msvc'
  instruction_sets = {'avx2': ['/arch:AVX2'], 'avx512': ['/arch:AVX512']}
elif host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma']
  avx512 = ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl', '-mprefer-vector-width=512']
  instruction_sets = {'avx2': avx2, 'avx512': avx2 + avx512}
endif

# These let loops with a branch or a root vectorise. None assumes that there is no NaN or infinity.
add_project_arguments(
  cc.get_supported_arguments('-ffp-contract=fast', '-fno-math-errno', '-fno-trapping-math'),
  language: 'c',
)
if not get_option('debug')  # zig adds debugging information unless it is told not to
  add_project_arguments(cc.get_supported_arguments('-g0'), language: 'c')
endif

# With `cdivision`, dividing by zero gives infinity, and `/` between two integers truncates.
directives = [
  '-3',
  '--shared=skspn._utils._cython',
  '-Xauto_pickle=False,binding=False,cdivision=True,cpow=True,infer_types=True',
  '-Xinitializedcheck=False,show_performance_hints=False,wraparound=False',
]

foreach path : vector_kernels + other_kernels
  name = fs.name(path)
  # For each setting of the bounds checks, the variants that are compiled from that C file.
  builds = {'False': {'': []}}
  foreach variant, flags : vector_kernels.contains(path) ? instruction_sets : {}
    builds += {'False': builds['False'] + {'_' + variant: flags}}
  endforeach
  if get_option('checked')
    builds += {'True': {'_checked': []}}
  endif

  foreach boundscheck, variants : builds
    source = custom_target(
      input: f'skspn/@path@.pyx',
      output: f'@name@.@boundscheck@.c',
      depfile: f'@name@.@boundscheck@.c.dep',
      command: [
        cython, directives, f'-Xboundscheck=@boundscheck@', '--depfile', '@INPUT@', '-o', '@OUTPUT@',
      ],
    )
    foreach suffix, flags : variants
      py.extension_module(
        name + suffix, source,
        c_args: flags,
        limited_api: '3.11',
        install: true,
        subdir: 'skspn' / fs.parent(path),
      )
    endforeach
  endforeach
endforeach

# Cython's own support code, which is then compiled once and not in every module.
py.extension_module(
  '_cython',
  custom_target(output: '_cython.c', command: [cython, '--generate-shared=@OUTPUT@']),
  limited_api: '3.11',
  install: true,
  subdir: 'skspn/_utils',
)

caches = run_command(
  py, '-c', 'import glob; print(*glob.glob("**/__pycache__", root_dir="skspn", recursive=True))',
  check: true,
)
install_subdir(
  'skspn',
  exclude_directories: caches.stdout().split(),
  install_dir: py.get_install_dir(),
  install_tag: 'python-runtime',
)

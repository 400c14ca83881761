install_data('template', install_dir: datadir)

foreach file, place : {
  'dwatch.bash': 'bash-completion/completions/dwatch',
  'dwatch.fish': 'fish/vendor_completions.d/dwatch.fish',
  'dwatch.zsh': 'zsh/site-functions/_dwatch',
}
  install_data(file, install_dir: get_option('datadir'), rename: place)
endforeach

install_data(
  '../fleet/dwatch-recorder.service',
  '../fleet/dwatch-triage.service',
  install_dir: 'lib/systemd/system',
)

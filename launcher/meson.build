subdir('settings')
subdir('report')
subdir('ssh')

subdir('settings')
subdir('report')
subdir('ssh')
subdir('node')

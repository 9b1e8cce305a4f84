subdir('settings')

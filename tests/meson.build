subdir('standins')
subdir('unit')

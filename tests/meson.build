subdir('standins')
subdir('unit')
subdir('programs')

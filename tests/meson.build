subdir('standins')
subdir('unit')
subdir('programs')
subdir('fuzz')

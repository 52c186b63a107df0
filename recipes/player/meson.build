subdir('code')
subdir('host')
subdir('program')
subdir('report')

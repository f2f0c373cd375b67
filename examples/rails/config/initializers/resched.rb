# Leaves out of structure.sql what the template database already has.
ActiveRecord::Tasks::DatabaseTasks.structure_dump_flags = ["--exclude-schema=resched", "--extension=plpgsql"]

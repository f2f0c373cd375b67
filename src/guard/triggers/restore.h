/*
 * restore.h
 *	  Telling that a dump is being restored.
 */
#ifndef RESCHED_GUARD_TRIGGERS_RESTORE_H
#define RESCHED_GUARD_TRIGGERS_RESTORE_H

/* Could the session be running a dump?  Anyone can make it seem so, so this alone must never let a row in. */
extern bool may_be_restoring(void);

/* Is a restore still loading the partitions of this table, whose rows are then to be taken as they are? */
extern bool is_being_restored(Oid relid);

#endif

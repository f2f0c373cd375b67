/*
 * identity.h
 *	  Acting as a table's owner for a while, as the check of a foreign key does.
 */
#ifndef RESCHED_IDENTITY_H
#define RESCHED_IDENTITY_H

typedef struct Identity
{
	Oid user;
	int security_context;
	int settings_level; /* or 0 */
} Identity;

extern Identity present_identity(void);

/* Row security does not apply then.  It returns the identity to resume, which an error also does. */
extern Identity act_as_owner(Oid relid);

/* The same for work that fires users' triggers, which must not find names by a path of the caller's choosing. */
extern Identity act_as_owner_to_write(Oid relid);

extern void resume_identity(Identity identity);

#endif

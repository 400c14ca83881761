/* A first look at a script: which names it mentions and assigns. What a name means can depend on
 * that, and must not depend on the order in which inference meets its uses. */
#include "d/check/checker.h"

static struct usage *mention(struct checker *c, const struct node *name)
{
	struct hash *all = &c->symtab->usage[name->scope];
	struct usage *u = hash_find_text(all, name->text);

	if (u)
		return u;
	u = arena_new(c->arena, struct usage);
	u->order = all->count;
	hash_insert_text(all, name->text, u);
	return u;
}

static void visit(const struct node *n, void *checker)
{
	if (n->kind == N_NAME || n->kind == N_AGGREGATION)
		mention(checker, n);
	if (n->kind != N_ASSIGN)
		return;

	const struct node *name = without_index(n->a);

	if (name->kind != N_NAME)
		return;

	struct usage *u = mention(checker, name);

	u->is_assigned = true;
	u->is_assigned_whole |= name == n->a;
	if (!u->first_value)
		u->first_value = n->b;
}

void note_usage(struct checker *c, const struct decl *d)
{
	if (d->kind == DECL_VARIABLE)
		mention(c, &(struct node){ .scope = d->scope, .text = d->name })->is_assigned =
			true;
	if (names_fact(d))
		return;
	tree_walk(d->test, visit, c);
	tree_walk(d->flags & INLINE_OF_ENUM ? NULL : d->value, visit, c);
	vec_each(statement, &d->body)
		tree_walk(*statement, visit, c);
	for (size_t i = 0; d->kind != DECL_GROUP && i < d->children.count; i++)
		tree_walk(d->children.at[i]->value, visit, c);
}

bool reads_builtin(struct checker *c, const char *name)
{
	const struct usage *u = hash_find_text(&c->symtab->usage[SCOPE_GLOBAL], name);

	return u && !u->is_assigned && !hash_find_text(&c->symtab->named_inlines, name);
}

struct usage usage_of(const struct checker *c, enum scope scope, const char *name)
{
	const struct usage *u = hash_find_text(&c->symtab->usage[scope], name);

	return u ? *u : (struct usage){ 0 };
}

package engine

// Counterparts is for an engine that makes a part of another engine's into one of its own, by giving it a Body.
type Counterparts struct {
	// Identity, Default and Comment give the Body of such a part.
	Identity, Default, Comment func(Order) (string, error)
	Keys                       KeyAbilities
	// Index spells the whole piece, since it may have to leave something out.
	Index func(Order) (Piece, error)
}

// Spell takes an order that is not Verbatim. It ends by handing one that is to the engine's SpellPart.
func (c Counterparts) Spell(q Quoter, order Order, spellPart func(Order) (Piece, error)) (piece Piece, err error) {
	var loses string
	switch order.Kind {
	case IndexPart:
		return c.Index(order)
	case IdentityPart:
		order.Name = ""
		order.Body, err = c.Identity(order)
	case DefaultPart:
		order.Body, err = c.Default(order)
	case CommentPart:
		order.Body, err = c.Comment(order)
	case CheckPart:
		order.Body = "CHECK (" + order.Expression + ")"
	case ForeignKeyPart:
		var key KeyRule
		key, loses = order.Key.Within(c.Keys)
		order.Body = key.Spell(q)
	default:
		err = ErrNoCounterpart
	}
	if err != nil {
		return Piece{Ref: order.Ref}, err
	}
	order.Verbatim = true
	piece, err = spellPart(order)
	piece.Loses = loses
	return piece, err
}

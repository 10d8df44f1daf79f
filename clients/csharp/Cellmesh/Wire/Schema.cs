#nullable enable

namespace Cellmesh.Wire
{
    using System.Collections.Generic;

    /// <summary>Shapes are passed over: values describe themselves, and generated code has the types.</summary>
    internal sealed class Schema
    {
        public readonly List<Kind> Kinds = new List<Kind>();

        public Schema(ProtoReader field)
        {
            while (field.Next())
            {
                if (field.Number == 2) Kinds.Add(new Kind(field.Message));
            }
        }
    }

    internal sealed class Kind
    {
        public readonly string Name = "";
        public readonly List<Field> Fields = new List<Field>();
        public readonly Dictionary<string, Part> Calls = new Dictionary<string, Part>();

        public Kind(ProtoReader field)
        {
            while (field.Next())
            {
                if (field.Number == 1) Name = field.String;
                else if (field.Number == 2) Fields.Add(new Field(field.Message));
                else if (field.Number == 3) AddCall(field.Message);
            }
        }

        private void AddCall(ProtoReader field)
        {
            var (name, part) = ("", default(Part));
            while (field.Next())
            {
                if (field.Number == 1) name = field.String;
                else if (field.Number == 2) part = (Part)field.UInt32;
            }
            if (part is Part.Base or Part.Cell) Calls.TryAdd(name, part);
        }
    }

    internal sealed class Field
    {
        public readonly string Component = "";
        public readonly string Name = "";

        public Field(ProtoReader field)
        {
            while (field.Next())
            {
                if (field.Number == 1) Component = field.String;
                else if (field.Number == 2) Name = field.String;
            }
        }
    }
}

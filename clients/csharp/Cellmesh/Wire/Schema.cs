#nullable enable

namespace Cellmesh.Wire
{
    using System.Collections.Generic;

    /// <summary>Only the shapes of arguments are read: the server's values describe themselves.</summary>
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
        public readonly Dictionary<string, ExposedCall> Calls = new Dictionary<string, ExposedCall>();

        public Kind(ProtoReader field)
        {
            while (field.Next())
            {
                if (field.Number == 1) Name = field.String;
                else if (field.Number == 2) Fields.Add(new Field(field.Message));
                else if (field.Number == 3) AddCall(new ExposedCall(field.Message));
            }
        }

        private void AddCall(ExposedCall call)
        {
            if (call.Part is Part.Base or Part.Cell) Calls.TryAdd(call.Name, call);
        }
    }

    internal sealed class ExposedCall
    {
        public readonly string Name = "";
        public readonly Part Part;
        public readonly Shape? Args;

        public ExposedCall(ProtoReader field)
        {
            while (field.Next())
            {
                if (field.Number == 1) Name = field.String;
                else if (field.Number == 2) Part = (Part)field.UInt32;
                else if (field.Number == 3) Args = Shape.Read(field.Message);
            }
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

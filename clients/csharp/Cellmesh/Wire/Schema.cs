#nullable enable

namespace Cellmesh.Wire
{
    using System.Collections.Generic;

    /// <summary>What a client can see and call. Only arguments need their shapes read, since MessagePack describes itself.</summary>
    internal sealed class Schema
    {
        public readonly List<Kind> Kinds = new List<Kind>();

        public Schema(ProtoReader reader)
        {
            while (reader.Next())
            {
                if (reader.FieldNumber == SchemaFields.Kinds) Kinds.Add(new Kind(reader.Message));
            }
        }
    }

    internal sealed class Kind
    {
        public readonly string Name = "";
        public readonly List<Field> Fields = new List<Field>();
        public readonly Dictionary<string, ExposedCall> Calls = new Dictionary<string, ExposedCall>();

        public Kind(ProtoReader reader)
        {
            while (reader.Next())
            {
                switch (reader.FieldNumber)
                {
                    case KindFields.Name: Name = reader.String; break;
                    case KindFields.Fields: Fields.Add(new Field(reader.Message)); break;
                    case KindFields.Calls: AddCall(new ExposedCall(reader.Message)); break;
                }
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

        public ExposedCall(ProtoReader reader)
        {
            while (reader.Next())
            {
                switch (reader.FieldNumber)
                {
                    case ExposedCallFields.Name: Name = reader.String; break;
                    case ExposedCallFields.Part: Part = (Part)reader.UInt32; break;
                    case ExposedCallFields.Args: Args = Shape.Read(reader.Message); break;
                }
            }
        }
    }

    internal sealed class Field
    {
        public readonly string Component = "";
        public readonly string Name = "";

        public Field(ProtoReader reader)
        {
            while (reader.Next())
            {
                switch (reader.FieldNumber)
                {
                    case FieldFields.Component: Component = reader.String; break;
                    case FieldFields.Name: Name = reader.String; break;
                }
            }
        }
    }
}
